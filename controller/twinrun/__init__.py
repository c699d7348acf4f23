"""Does a native program do the same thing in two fresh processes?"""
