name: miscentring
