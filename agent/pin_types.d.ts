interface Rule {
  caller: number | null;
  by: string | null;
  any_key: boolean;
  salt: number | null;
  clock?: { hold: number; tick: number };
  optional?: boolean;
  queues: { key: string; repeat: boolean; values: string[] }[];
}
