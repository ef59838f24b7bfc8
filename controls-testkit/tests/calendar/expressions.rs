//! What a schedule accepts and refuses, in code and in a file.

use serde_json::json;

use crate::support::*;

#[test]
fn expressions_work_as_people_type_them() {
    // That day is a Friday.
    let from = utc("2027-01-01 12:00");
    for (expression, next) in [
        ("@daily", "2027-01-02 00:00"),
        (" @Weekly\n", "2027-01-03 00:00"),
        ("0 9 * * MON-FRI", "2027-01-04 09:00"),
        ("  0\t9  * *  mon - Fri ", "2027-01-04 09:00"),
        ("0 9, 17 * * *", "2027-01-01 17:00"),
        ("0 9 * * 7", "2027-01-03 09:00"),
        ("0 9 * * 0", "2027-01-03 09:00"),
        ("0 9 * * sat-sun", "2027-01-02 09:00"),
        ("0/15 * * * *", "2027-01-01 12:15"),
        ("* /5 * * * *", "2027-01-01 12:05"),
        ("*/10 * * * * *", "2027-01-01 12:00:10"),
        ("0 0 L * *", "2027-01-31 00:00"),
        ("0 0 * * MON#2", "2027-01-11 00:00"),
        ("0 0 15 * MON", "2027-01-04 00:00"),
        ("0 0 29 feb *", "2028-02-29 00:00"),
    ] {
        let in_code = Schedule::cron(expression, " utc ").unwrap();
        assert_eq!(in_code.next_after(from), Some(utc(next)), "{expression}");
        let in_file: Schedule =
            serde_json::from_value(json!({ "cron": expression, "zone": "UTC" })).unwrap();
        assert_eq!(in_file.next_after(from), Some(utc(next)), "{expression}");
    }
}

#[test]
fn a_refusal_names_the_cause() {
    for (expression, zone, key, cause) in [
        ("", "UTC", "cron", "found 0"),
        ("30 2 * *", "UTC", "cron", "found 4"),
        ("0 0 0 1 1 * 2020", "UTC", "cron", "found 7"),
        ("61 * * * *", "UTC", "cron", "\"61\" is not a valid minute"),
        ("*/0 * * * *", "UTC", "cron", "not a valid minute"),
        ("0 24 * * *", "UTC", "cron", "\"24\" is not a valid hour"),
        ("0 0 * * mö", "UTC", "cron", "not a valid day of the week"),
        ("@reboot", "UTC", "cron", "@daily"),
        ("0 0 30 2 *", "UTC", "cron", "never comes"),
        (
            "@daily",
            "Europe/Berlinn",
            "zone",
            "unknown time zone \"Europe/Berlinn\"",
        ),
        ("@daily", "Etc/Unknown", "zone", "unknown time zone"),
        ("@daily", "", "zone", "unknown time zone"),
    ] {
        let message = Schedule::cron(expression, zone).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        let in_file =
            serde_json::from_value::<Schedule>(json!({ "cron": expression, "zone": zone }));
        assert_eq!(
            in_file.unwrap_err().to_string(),
            format!("`{key}`: {message}")
        );
    }
}

#[test]
fn a_file_must_give_the_zone_and_may_give_a_delay() {
    let read = serde_json::from_value::<Schedule>;
    let error = read(json!({ "cron": "@daily" })).unwrap_err();
    assert!(error.to_string().contains("`zone` is missing"));
    let delayed = read(json!({ "cron": "@daily", "zone": "UTC", "randomDelay": "1m" }));
    assert_eq!(delayed.unwrap(), cron("@daily").random_delay(MINUTE));
    assert!(read(json!({ "cron": "@daily", "zone": "UTC", "random_delay": "never" })).is_err());
}

#[test]
fn a_zone_comes_from_the_bundled_database_in_any_letter_case() {
    let schedule = Schedule::cron("@daily", "asia/kathmandu").unwrap();
    assert_eq!(schedule.to_string(), "@daily in Asia/Kathmandu");
    assert_eq!(
        schedule.next_after(utc("2027-01-01 00:00")),
        Some(utc("2027-01-01 18:15"))
    );
}
