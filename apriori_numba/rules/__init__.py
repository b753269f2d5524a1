"""Association rules: their generation, measures, selection and application."""
