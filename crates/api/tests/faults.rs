//! The compiler contains damage by the paths of errors, so they are part of the interface.
#![cfg(test)]

/// In `faults.yaml`, a comment `# error: PATH` stands for each error that its document must have, and no others.
#[test]
fn each_fault_is_one_error_at_its_own_path() {
    for document in include_str!("faults.yaml").split("\n---\n") {
        let mut expected: Vec<_> = document.lines().filter_map(|line| line.split("# error: ").nth(1)).collect();
        let resource = lateen_api::parse(document.as_bytes()).unwrap().resources.remove(0).resource;
        let errors = resource.problems().iter().filter(|problem| problem.is_error());
        let mut found: Vec<_> = errors.map(|error| error.path.to_string()).collect();
        expected.sort_unstable();
        found.sort_unstable();
        assert_eq!(found, expected, "{}", resource.id());
    }
}
