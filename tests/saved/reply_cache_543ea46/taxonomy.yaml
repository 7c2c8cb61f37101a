classes:
  - name: nature
    classes:
      - name: animals
        classes:
          - name: birds
            description: Animals with a wing and a beak.
            hints: [feather, nest, song]
      - name: stars
        description: A planet, a comet or a galaxy.
        hints: [orbit, nebula, moon]
  - name: transport
    classes:
      - name: ships
        description: Vessels with a hull and a mast.
        hints: [sail, anchor, harbour]
