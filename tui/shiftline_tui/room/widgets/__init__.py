"""The panes and dialogs that the screens are built from."""
