// What the server answers, as `report.rs` and `traffic/edges.rs` define it.

export type Place = { namespace: string; name: string };
export type Reference = Place & { kind: string; field: string };

export type Failure = {
  status: number | null;
  grpc_status: number | null;
  flags: string;
  share: number;
  is_error: boolean;
};

export type Edge = {
  source: Place;
  service: Place;
  host: string;
  is_tcp: boolean;
  rate: number;
  tcp_bytes: number;
  failures: Failure[];
  errors: number;
  p50: number | null;
  p99: number | null;
  mutual_tls: number | null;
  caller: string | null;
};

export type Graph = { edges: Edge[]; proxies: number; unread: number };
export type Service = Place & { host: string; ports: number[]; workloads: number; ready: number; origin: Reference };
export type Rule = { when: string; then: string[]; origin: Reference | null; flags: string[]; statuses: number[] };
export type ServicePage = { service: Service; sections: { title: string; rules: Rule[] }[] };
export type Diagnostic = { is_error: boolean; code: string; message: string; origin: Reference };
export type Diagnostics = { notes: Diagnostic[]; broken_files: number };
export type MeshProxy = Place & {
  role: string;
  program: string;
  address: string;
  sync: { state: string; reason?: string };
};
export type Manifest = { place: string; text: string; first_line: number; marked: [number, number] };

/** Asks the server, and gives a function that draws the answer under a filter. */
export type Page = (query: URLSearchParams) => Promise<(filter: string) => Node[]>;
