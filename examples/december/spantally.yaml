# A made-up month, for docs/month-close.md.
lookups:
  - {dimension: account, from_dimension: service, values: {helpdesk: proj_helpdesk}}
