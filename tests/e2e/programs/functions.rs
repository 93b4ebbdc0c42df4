// Rust's names, its &str, and a panic that passes through a function.
mod shop {
    pub struct Order {
        pub id: u32,
        pub item: &'static str,
    }

    #[inline(never)]
    pub fn ring(label: &str, amount: i32, order: &Order) -> i64 {
        println!("{} {} {}", label, order.id, order.item);
        i64::from(amount) * 2
    }

    #[inline(never)]
    pub fn halve(n: u64) -> u64 {
        assert!(n % 2 == 0);
        n / 2
    }
}

fn main() {
    // The compiler cannot know these, and so keeps every parameter.
    let label = std::env::args().nth(1).unwrap();
    let count = std::env::args().count();
    let order = shop::Order { id: count as u32, item: "tea" };
    println!("{}", shop::ring(&label, -(count as i32), &order));
    for n in count..count + 3 {
        println!("{:?}", std::panic::catch_unwind(|| shop::halve(n as u64)).ok());
    }
}
