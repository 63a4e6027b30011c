use batchwise_tensor_core::Table;

#[test]
fn wide_characters_align_and_control_characters_stay_text() {
    let mut table = Table::new(["class", "n"]);
    table.push(["日本語", "10"]);
    table.push(["a\n\u{1b}", "7"]);
    assert_eq!(
        table.to_string(),
        "class       n\n日本語     10\na\\n\\u{1b}   7"
    );
}
