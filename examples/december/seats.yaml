fixed_costs:
  - {name: editor, per_seat: 20, seats: 3, when: {service: editor}}
