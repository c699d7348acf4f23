interface Walk {}
