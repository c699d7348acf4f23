"""What captures show together. Pure functions, so a verdict can be worked out again later."""
