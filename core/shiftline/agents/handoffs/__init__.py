"""How each agent ends its step, and what code demands of that before a ticket moves. One module per hand-off."""
