"""Looking through a recording in the browser, and correcting it."""
