"""What only people see: the browser's controls, and the hidden truth."""
