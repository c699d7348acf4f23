"""The Frida agent: JavaScript and C, shipped as package data."""
