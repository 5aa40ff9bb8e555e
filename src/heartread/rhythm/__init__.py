"""Episodes and summary: pure functions of the beats and the marked stretches."""
