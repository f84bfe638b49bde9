# Any map whose header states its unit, frame and ordering.
