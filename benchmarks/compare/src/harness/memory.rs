//! Memory in bytes, as Linux reports it. Elsewhere there are no figures.

pub fn available() -> Option<u64> {
    read("/proc/meminfo", "MemAvailable:")
}

pub fn resident(process: u32) -> Option<u64> {
    read(&format!("/proc/{process}/status"), "VmRSS:")
}

fn read(path: &str, key: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    let kilobytes = text.split_once(key)?.1.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? * 1024)
}
