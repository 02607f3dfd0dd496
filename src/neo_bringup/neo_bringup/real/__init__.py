"""What joins NeoReal's trials to a rig's arms."""
