"""From settings to the objects that the lower layers work on: catalogues, maps, mocks and models."""
