"""The science checks behind `make validate`. All run on mocks from seeds that no training or tuning saw."""
