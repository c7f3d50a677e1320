"""The steps of planning an export. They read the project only through the `Files` that they are given."""
