"""Review in the FiftyOne App: its server, its database, and a dataset's copy there."""
