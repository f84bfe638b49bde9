# The network's own: RMSprop for the CNN, and otherwise AdamW.
{}
