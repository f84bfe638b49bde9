# Mock light cones with a survey's edges and n(z): those of galaxies.path, or else of mock.survey.
kind: survey
