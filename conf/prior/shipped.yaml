name: shipped
