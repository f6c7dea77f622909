"""The calls around the questions: races of your own jobs, forecasts of cost, and checks."""
