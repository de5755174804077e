//! How `lateen capture` reads Istio's flags and variables. What the rules do is tested in `lateen-node`.
#![cfg(test)]

use std::process::Command;

fn dry_run(flags: &str, variables: &[(&str, &str)]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lateen"));
    command.args(["capture", "--dry-run"]).args(flags.split(' ')).envs(variables.iter().copied());
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stderr) }
}

#[test]
fn an_injected_pods_arguments_are_understood() {
    let flags = "-p 15001 -z 15006 -u 7 -m REDIRECT -i * -x  -b * -d 15090,15021 --log_output_level=default:info \
                 --capture-all-dns --drop-invalid=false";
    let variables = [("ISTIO_META_DNS_CAPTURE", "true"), ("ISTIO_OUTBOUND_OWNER_GROUPS_EXCLUDE", "root")];
    let rules = dry_run(flags, &variables).unwrap();
    for rule in ["skgid { 7 } return", "skgid { 0 } return", "dport { 15090, 15021 } return", "53 redirect to :15053"] {
        assert!(rules.contains(rule), "{rule} is not in {rules}");
    }
    assert!(!rules.contains("ct state invalid"));
}

#[test]
fn a_bad_value_is_named() {
    for (flag, value) in [("-c", "eth0\";flush"), ("-b", "http"), ("-x", "10.0.0.0/40"), ("-u", "no-such-user")] {
        let error = dry_run(&format!("{flag} {value}"), &[]).unwrap_err();
        assert!(error.contains(&format!("{value:?}")), "{error}");
    }
}
