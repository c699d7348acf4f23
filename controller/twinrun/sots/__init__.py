"""All that twinrun knows of Sword of the Stars. It plugs in through entry points, and the core never imports it."""

TEXT_ENCODING = "cp1252"
