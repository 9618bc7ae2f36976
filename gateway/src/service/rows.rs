//! Work on a long list, which must not hold up the other calls of its thread.

/// So many take about as long as one call does.
const ROWS_PER_TURN: usize = 8;

pub async fn map_in_turns<T, U>(rows: impl IntoIterator<Item = T>, mut map: impl FnMut(T) -> U) -> Vec<U> {
    let mut mapped = Vec::new();
    for row in rows {
        mapped.push(map(row));
        if mapped.len().is_multiple_of(ROWS_PER_TURN) {
            tokio::task::yield_now().await;
        }
    }
    mapped
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn another_call_runs_before_a_long_list_is_done() {
        let done = Cell::new(0);
        let (rows, done_by_then) =
            tokio::join!(biased; map_in_turns(0..500, |row| done.replace(row + 1)), async { done.get() });
        assert_eq!(rows, Vec::from_iter(0..500));
        assert_eq!(done_by_then, ROWS_PER_TURN);
    }
}
