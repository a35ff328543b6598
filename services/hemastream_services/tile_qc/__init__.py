"""Joins chunks into tubes and tubes into cases, and checks their quality."""
