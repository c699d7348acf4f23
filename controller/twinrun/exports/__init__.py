"""A capture in forms that outlive twinrun. docs/export.md describes each."""
