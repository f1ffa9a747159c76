"""Our plug-in for the FiftyOne App. Its JavaScript is served as it is written, with no build step."""
