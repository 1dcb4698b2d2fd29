"""What happens: the scenario format, roads, scripted traffic and recorded lead traces."""
