"""What every verdict rests on and is made of, whichever question it answers."""
