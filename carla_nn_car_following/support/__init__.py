"""What any program needs: errors, files, signals from the system, seeding, declared fields and workers."""
