description: Perl seeds `rand` afresh in every process. Replaying the seeds makes it repeat.
command: [perl, -e, "print int rand 1e9"]
outputs: [stdout]
hooks:
  srand:
    at: Perl_drand48_init_r
    fields: {seed: arg1}
    pin: seed
