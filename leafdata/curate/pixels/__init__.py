"""Recognises one picture in another from their pixels alone: sketch, candidates, alignment, agreement."""
