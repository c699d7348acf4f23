interface Rule {
  caller: number | null;
  by: string | null;
  any_key: boolean;
  salt: number | null;
  queues: { key: string; repeat: boolean; values: string[] }[];
}
