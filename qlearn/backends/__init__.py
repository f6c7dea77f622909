"""Where measurement outcomes come from: closed forms or a PennyLane device."""
