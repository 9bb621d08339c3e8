greeting: Hello from production
