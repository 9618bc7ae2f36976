//! Files as people save them.

use super::*;

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let rows = parse(bytes.as_ref()).map_err(|error| error.to_string())?;
    Names::default().add_rows(&rows).map_err(|error| error.to_string())?;
    Ok(rows.into_iter().map(|row| format!("{} {}", row.name.unwrap_or_default(), row.json)).collect())
}

#[test]
fn a_file_has_the_same_items_however_it_was_saved() {
    let lines = [r#"{"name":"é","task":"a, \"b\"\nc","n":"007"}"#, r#"{"name":"","task":"$(x);y","n":""}"#];
    let expected = vec![format!("é {}", lines[0]), format!(" {}", lines[1])];
    for file in [
        lines.join("\n"),
        format!("\n {} \n\n\u{feff}{}\n\n", lines[0], lines[1]),
        "name,task,n\né,\"a, \"\"b\"\"\nc\",007\n,$(x);y,".to_owned(),
        "name, task, n\né,\"a, \"\"b\"\"\nc\", 007\n, $(x);y, ".to_owned(),
        "name;task;n\né;\"a, \"\"b\"\"\nc\";007\n;\"$(x);y\";\n".to_owned(),
        "sep=;\nname;task;n\né;\"a, \"\"b\"\"\nc\";007\n;\"$(x);y\";\n".to_owned(),
        "name\ttask\tn\né\t\"a, \"\"b\"\"\nc\"\t007\n\t$(x);y\t\n".to_owned(),
        "\n,,,,\n,name , task,n,\n,é,\"a, \"\"b\"\"\nc\",007,\n,,,,\n\n,,$(x);y,,\n  \n".to_owned(),
    ] {
        let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [file.as_bytes(), windows.as_bytes(), &utf16, file.replace('\n', "\r").as_bytes()] {
            assert_eq!(read(bytes).as_ref(), Ok(&expected), "{file}");
        }
    }
}

#[test]
fn a_delimiter_in_a_name_or_in_a_single_column_is_text() {
    assert_eq!(read("Name;a, b\nx;1,5,6\n").unwrap(), [r#"x {"Name":"x","a, b":"1,5,6"}"#]);
    assert_eq!(read("task\ncd a; make\nls\n").unwrap(), [r#" {"task":"cd a; make"}"#, r#" {"task":"ls"}"#]);
    assert_eq!(
        read(r#"{"name": 7, "id": 12345678901234567890123}"#).unwrap(),
        [r#"7 {"name": 7, "id": 12345678901234567890123}"#]
    );
}

#[test]
fn a_mistake_has_its_line_and_its_cause() {
    let (large, many) = (format!("a\n{}", "x".repeat(LARGEST_ITEM)), "{}\n".repeat(100_001));
    for (bytes, expected) in [
        (&b""[..], "it has no items"),
        (b"name,task\n", "it has no items"),
        (b"[{\"a\": 1}]", "it is a JSON array"),
        (b"{\"a\": 1}\n\n{\n\"a\": 2}", "line 3: it is not a JSON object from column 1"),
        (b"{\"a\": 1}\n7", "line 2: it is not a JSON object"),
        (b"# tasks\n{\"a\": 1}", "line 1: it is not a JSON object"),
        (b"a, b\n1, \"2\"", "line 2: a quote after a space"),
        (b"a,b\n1,caf\xe9", "line 2: this is not UTF-8"),
        (b"PK\x03\x04\0\0", "line 1: this is not UTF-8"),
        (b"a,b\n\n\n1,2,3", "line 4: column 3 has no name"),
        (b"a,b\n\"1\n1\",2\nTotal", "line 4: it has 1 of the header's 2 columns"),
        (b"a,b\n1,\"2\n3,4\n", "line 2: a quote is never closed"),
        (b"name,q\na,\"open\nb,\"two\"\nc,three", "line 2: a quote is not closed, or text follows"),
        (b"name,q\na,\"Hi\" she said", "line 2: a quote is not closed, or text follows"),
        (b"{\"score\": NaN}", "line 1: JSON has no NaN"),
        (b"Tasks\na;b\n1;2\n", "line 2: column 2 has no name in the header on line 1"),
        (b"Tasks,,\na,b,c\n1,2,3\n", "line 2: column 2 has no name"),
        (b"a,a\n1,2", "line 1: the header has \"a\" twice"),
        (b"a;b,c\n1;2,3", "line 1: both ',' and ';'"),
        (b"name\nx\ny\nx", "line 4: the item with the index 0 has the name \"x\" too"),
        (b"name\n\"x\ny\"", "line 2: write a name of 1 to 253 bytes on one line"),
        (large.as_bytes(), "line 2: the item is over 256 KiB"),
        (many.as_bytes(), "line 100001: a batch has at most 100,000 items"),
    ] {
        let error = read(bytes).unwrap_err();
        assert!(error.starts_with(expected), "{error}, and not {expected}");
    }
}
