"""What any program needs: errors, files, Ctrl-C, seeding, declared fields, users' code and workers."""
