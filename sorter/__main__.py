from sorter.cli.app import main

main()
