"""What front ends call: tickets, requests, merges, memory, reports and backup."""
