"""Models behind HTTP. Each API is one subclass of `api.ApiRequest`, and one line in `api.APIS`."""
