# Corn seed by length, with no model. The bands are an example: set them to your screens.
# Whatever fits none of them, such as a chip or a piece of cob, goes to the fallback.
fallback: reject
grades:
  - {name: large, outlet: accept, length_mm: {min: 11.7, max: 17}}
  - {name: medium, outlet: medium, length_mm: {min: 9.5, max: 11.7}, saleable: true}
  - {name: small, outlet: small, length_mm: {min: 6.5, max: 9.5}, saleable: true}
