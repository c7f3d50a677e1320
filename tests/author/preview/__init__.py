"""A package, so that the browsers stop when these tests end. Playwright would block any later event loop."""
