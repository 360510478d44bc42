"""Makes a structure's networks. Nothing else imports torch."""
