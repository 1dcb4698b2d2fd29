"""The vehicle's formula and the radars' data sheets."""
