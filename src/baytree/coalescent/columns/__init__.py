"""Each column as what it is: the scale on which it is modelled, and the values it can hold."""
