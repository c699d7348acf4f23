# Sword of the Stars (2006), as far as it is on record. What only you know goes in site.yaml: see site.example.yaml.
site: site.yaml
vars:
  sha256: {unknown: "the SHA-256 of the game's executable, as `certutil -hashfile FILE SHA256` prints it"}
  address_files: {unknown: "your address files, such as [../re/addresses.json, ../re/addresses.d]"}
  runai_net_id: {unknown: "where RunAI has the client's net id, such as arg0 (its seed is arg3)"}

target:
  sha256: ${sha256}
  # They name StrategyApp_RunAI and the other functions whose addresses are not on record.
  address_files: ${address_files}
  addresses:
    StrategyClient_SeedCall: 0x00783046
    StrategyClient_SeedReturn: 0x0078304b
    RNG_Seed: {callee: StrategyClient_SeedCall}
    g_GlobalRNG: 0x00af6e58
    TryResearchCandidate: 0x006c8580
