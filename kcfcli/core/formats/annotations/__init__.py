"""The formats that hold boxes, a module each. `formats.boxes` is the way in."""
