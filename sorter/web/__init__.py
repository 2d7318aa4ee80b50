"""The operator's page and the plant's signals: a process of its own, which speaks only the control interface."""
