"""Models behind HTTP. Each API's request format is one file here, and one line in `client.APIS`."""
